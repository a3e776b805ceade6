-- One row per diarization run, system and recording. Time in which two speak counts twice.
create table diarization_times (
    run varchar not null,
    system varchar not null, -- The name of the set of turns that was scored.
    file_id varchar not null,
    speech_s double not null, -- Scored seconds of reference speech.
    miss_s double not null, -- Seconds of reference speech for which the system has no speaker.
    false_alarm_s double not null, -- Seconds of system speech for which the reference has no speaker.
    confusion_s double not null, -- Seconds of reference speech given to the wrong speaker.
    reference_speakers integer not null, -- Reference speakers who speak in the regions to score.
    system_speakers integer not null, -- System speakers who speak in the regions to score.
    jaccard_errors double not null -- The sum of the reference speakers' Jaccard errors.
);

-- One row per diarization run and stretch of a speaker in a set that it read, as it was scored.
create table diarization_turns (
    run varchar not null,
    rttm varchar not null,
    file_id varchar not null,
    speaker varchar not null, -- The speaker's label.
    mapped_to varchar, -- The reference speaker that DER pairs this one with; null for none.
    start_s double not null,
    end_s double not null -- Where the stretch ends, in seconds from the start of the recording.
);

-- One row per diarization run, system and scored stretch with one kind of error.
create table diarization_errors (
    run varchar not null,
    system varchar not null, -- The name of the set of turns that was scored.
    file_id varchar not null,
    error varchar not null, -- miss, false alarm or confusion.
    speakers integer not null, -- How many speakers the error concerns, and so how often its time counts.
    start_s double not null,
    end_s double not null -- Where the stretch ends, in seconds from the start of the recording.
);

-- One row per diarization run and system, pooled over recordings. Intervals resample recordings,
-- and are null where those are too few.
create table diarization_results (
    run varchar not null,
    system varchar not null, -- The name of the set of turns that was scored.
    der double, -- Diarization error rate: miss, false alarm and confusion over reference speech.
    der_low double, -- The lower end of DER's 95% interval.
    der_high double, -- The upper end of DER's 95% interval.
    miss double, -- Missed speech over reference speech.
    false_alarm double, -- False alarms over reference speech.
    confusion double, -- Speech given to the wrong speaker, over reference speech.
    jer double, -- Jaccard error rate: the mean over reference speakers. It has no collar and scores overlap.
    jer_low double, -- The lower end of JER's 95% interval.
    jer_high double, -- The upper end of JER's 95% interval.
    speech_s double not null, -- Scored seconds of reference speech.
    recordings integer not null, -- Recordings that were scored.
    collar_s double not null, -- Seconds left out of DER on each side of every reference boundary.
    skip_overlap boolean not null -- True where DER leaves out the time in which reference speakers overlap.
);
