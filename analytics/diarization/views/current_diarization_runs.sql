-- One row per diarization run whose turns and regions are still those that the store holds.
select run from current_runs semi join diarization_results using (run)
