-- One row per model and window that it has been given, whether or not a vector came of it.
select
    model,
    window_id, -- The window that it was given.
    false as failed -- True where the window is in embedding_failures, and not in embeddings.
from embeddings
union all
select model, window_id, true as failed from embedding_failures
