-- The sum of a list of vectors, in the list's order.
create macro vector_sum(vectors) as
    list_reduce(vectors, lambda a, b: list_transform(a, lambda x, i: x + b[i]))
