-- A vector scaled to length 1, or null if it is zero. The one-item list has the norm taken once.
create macro unit_length(v) as
    list_transform(
        [nullif(sqrt(list_dot_product(v, v)), 0)],
        lambda norm: case when norm is not null then list_transform(v, lambda x: x / norm) end
    )[1]
