-- One row per audit and model: whether segments of one label are closer than segments of two.
create table label_audit (
    run varchar not null,
    model varchar not null,
    segments integer not null, -- Segments that the model has a vector for.
    listed_segments integer not null, -- Segments in the audited corpora.
    same_pairs bigint not null, -- Unordered pairs of segments with one label.
    different_pairs bigint not null, -- Unordered pairs of segments with two labels.
    same_cosine double, -- The mean cosine of the same-label pairs.
    different_cosine double, -- The mean cosine of the different-label pairs.
    gap double, -- same_cosine less different_cosine. Below zero, listen to the labels.
    paired_speakers integer not null -- Speakers with a same-label pair. With 1, the gap rests on one voice.
);

-- One row per audit, model and segment, for the segments that fit their label worst.
create table suspect_segments (
    run varchar not null,
    model varchar not null,
    rank integer not null, -- The order in which to listen, from 1.
    corpus varchar not null,
    segment varchar not null, -- The segment's name.
    speaker varchar not null,
    path varchar,
    start_s double, -- Where the segment's first embedded window begins, in seconds from the start of the recording.
    end_s double, -- Where that window ends.
    own_score double not null, -- The cosine with the centroid of the speaker's other segments.
    closest varchar not null, -- The other speaker whose centroid is closest.
    closest_score double not null, -- The cosine with that centroid.
    closest_corpus varchar -- That speaker's corpus. Null in an audit of format 1 that read several.
);

-- One row per audit, model and pair of speakers, for the pairs that sound most alike.
create table similar_speakers (
    run varchar not null,
    model varchar not null,
    rank integer not null, -- The order of likeness, from 1.
    corpus varchar not null,
    speaker varchar not null,
    other_corpus varchar not null, -- The other speaker's corpus.
    other_speaker varchar not null, -- The other speaker's label.
    cosine double not null, -- The mean cosine between a segment of one and a segment of the other.
    likeness double -- That cosine on a scale where 0 is the mean for two labels, and 1 the mean within these two speakers' own segments.
);

-- One row per audit and pair of segments that hold the same audio.
create table duplicate_segments (
    run varchar not null,
    evidence varchar not null, -- same bytes, for overlapping spans of one recording; or same sound, for near-equal vectors.
    corpus varchar not null,
    segment varchar not null, -- The segment's name.
    speaker varchar not null,
    other_corpus varchar not null, -- The other segment's corpus.
    other_segment varchar not null, -- The other segment's name.
    other_speaker varchar not null -- The other segment's speaker.
);
