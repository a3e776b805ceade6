select
    *,
    null::double as mean_dir, null::double as mean_dir_low, null::double as mean_dir_high,
    null::double as eer_low, null::double as eer_high,
    null::double as top_s_eer, null::double as top_s_eer_low, null::double as top_s_eer_high,
    null::double as top1_eer, null::double as top1_eer_low, null::double as top1_eer_high
from store.main.open_set_summary
left join (
    select run, count_if(enrolled)::integer as gallery_size
    from store.main.run_speakers
    where split = 0
    group by run
) using (run)
