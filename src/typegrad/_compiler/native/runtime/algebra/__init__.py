"""Dense linear algebra as generated code: products, triangular solves and factorisations."""
