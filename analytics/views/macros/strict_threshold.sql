-- Rules strict and combined: just above the first impostor score that may not pass. Scores come highest first.
create macro strict_threshold(scores, target_far) as
    nextafter(scores[greatest(impostors_allowed(len(scores), target_far), 0) + 1], 'inf'::double)
