-- Each usable speaker with the language of most of their segments.
select speaker, corpus, arg_min(language, (-segments, language)) as language
from (
    select corpus, speaker, language, count(*) as segments
    from segments
    where corpus in $corpora and ({where})
    group by corpus, speaker, language
)
semi join usable using (corpus, speaker)
group by corpus, speaker
