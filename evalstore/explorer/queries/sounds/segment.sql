select recording, path, channel, start_s, end_s - start_s as seconds
from segments
where corpus = $corpus and name = $segment
