-- One row per model, corpus and documented training set that the corpus seems to draw on, judged by
-- names: of the corpus, its folders and files, and its source, dataset or corpus column.
with named as (
    select
        corpus, speaker, coalesce(listed_path, name) as file,
        regexp_replace(lower(concat_ws(
            '|', corpus, path, attributes['source'], attributes['dataset'], attributes['corpus'],
            case
                when regexp_matches(coalesce(path, name), '(^|/)id1\d{4}[/-]') then 'voxceleb1'
                when regexp_matches(coalesce(path, name), '(^|/)id0\d{4}[/-]') then 'voxceleb2'
                when regexp_matches(coalesce(path, name), '(^|/)\d+-\d+-\d{4}(\.\w+)?$') then 'librispeech'
            end
        )), '[-_ ]', '', 'g') as clues
    from segments
),

training as (
    select model, unnest(training_data) as dataset from models
)

select
    model, corpus,
    dataset, -- The training set, as the model's makers name it.
    count(*) as segments, -- Segments that seem to come from it. Its makers may have trained on other parts of it.
    count(distinct speaker) as speakers, -- The speakers of those segments.
    min(file) as example -- One of those segments' files.
from training
join named on contains(clues, regexp_replace(lower(dataset), '[-_ ]', '', 'g'))
group by model, corpus, dataset
