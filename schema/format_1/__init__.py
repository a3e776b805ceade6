"""Store format 1. Each .sql file here gives a table of today from the tables that it had.

Reading such a store defines them as views, and changes nothing. The upgrade stores what they give.
"""

from functools import cache
from pathlib import Path

from evalstore.schema import relations

TABLES = """
store_info migrations corpora recordings segments skipped_rows windows plans planned_windows
models embedding_failures embed_jobs model_costs runs run_models open_set_settings run_cells
run_windows run_speakers probe_scores pair_curves rival_counts run_rules open_set_results
open_set_summary comparisons pairwise_comparisons slice_results session_results gallery_growth
label_audit suspect_segments similar_speakers duplicate_segments audited_corpora trial_lists
trial_sides trial_pairs score_sets imported_scores verification_runs verification_sources
verification_results run_scores verification_comparisons verification_slices rttms rttm_files
turns uems uem_regions diarization_tunings diarization_inputs diarization_times
diarization_turns diarization_errors diarization_results diarization_comparisons conditions
condition_sources degraded_windows robustness_results galleries enrolments
""".split()  # noqa: SIM905
VIEWS = """
embeddings centroids current_diarization_runs current_runs data_stamps decisions
development_scores diarization_by_recording embedding_attempts errors grid_rule leading_group
open_set_rates probe_matches rule_choice rule_grid speaker_results speaker_sessions speaker_top1
threshold_sweep top_matches training_overlap trial_scores trials
""".split()  # noqa: SIM905


@cache
def code() -> dict[str, relations.Relation]:
    """What a connection to such a store defines on demand."""
    empty = {name: table for name, table in relations.tables().items() if name not in TABLES}
    filled = relations.from_files(sorted(Path(__file__).parent.glob("*.sql")))
    return relations.code() | empty | filled
