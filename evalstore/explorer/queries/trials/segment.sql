-- An utterance's segment.
select corpus, name as segment, speaker, path from segments where corpus = $corpus and name = $name
