"""Decision procedures that know nothing of IR: conditions, polynomials and inequalities."""
