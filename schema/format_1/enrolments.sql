select *, null::varchar as audio_sha256 from store.main.enrolments
