-- One row per model, length and gallery size, at the most enrolments and one fixed threshold. Up to
-- the size at hand the rates are exact means over all galleries of that size; beyond it they are
-- extrapolated. Rows of sample quarter see a quarter of the gallery, to check the extrapolation.
create table gallery_growth (
    run varchar not null,
    model varchar not null,
    seconds double not null,
    n_enroll integer not null,
    rule varchar not null,
    sample varchar not null, -- full for the whole gallery, or quarter for every fourth speaker of it.
    gallery_size integer not null, -- Speakers in the gallery.
    extrapolated boolean not null, -- True beyond the speakers that were scored.
    dir double, -- The share of known probes that are accepted under the right name.
    far double, -- The share of unknown probes that are accepted.
    far_low double,
    far_high double
);
