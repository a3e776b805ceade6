select model, spec from run_models join models using (model) where run = $run order by position
