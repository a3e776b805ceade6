select
    label as model, rule, top1, top1_low, top1_high,
    round(known_probes * (1 - top1))::integer as confusions,
    top_s_eer, top_s_eer_low, top_s_eer_high, top1_eer, top1_eer_low, top1_eer_high,
    rule = 'strict' and top_s_eer > 0.4 as at_chance
from open_set_summary
join (select run, system as model, label, position from run_systems) using (run, model)
where run = $run and rule <> 'fixed'
order by rule desc, position
