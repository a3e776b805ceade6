-- Format 1 kept no record of which settings were given. One that covers the whole store counts as
-- filled in, so that a bare report takes in what is added later.
select
    r.*,
    list_filter([
        if(kind = 'open-set' and len(settings ->> '$.models[*]') = (select count(*) from models), 'models', null),
        if(kind = 'open-set' and len(settings ->> '$.corpus[*]') = (select count(distinct corpus) from plans), 'corpus', null),
        if(kind = 'open-set' and len(settings ->> '$.seconds[*]') = (select count(distinct seconds) from plans where seconds > 0), 'seconds', null),
        if(kind = 'verification' and list_has_all(
            settings ->> '$.systems[*]',
            (select coalesce(list(model), []) from models)
                || (select coalesce(list(score_set), []) from score_sets where trial_list = protocol)
        ), 'systems', null)
    ], lambda setting: setting is not null) as filled_in
from store.main.runs as r
