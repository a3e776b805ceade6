select *, false as leave_one_out, null::double as enroll_seconds, []::varchar[] as paired_backends
from store.main.open_set_settings
