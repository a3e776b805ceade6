-- How many of n impostor scores rules strict and combined let pass. Below 0, they are too few for the target.
create macro impostors_allowed(n, target_far) as floor(target_far * (n + 1) + 1e-9)::integer - 1
