"""Validity in a logic, with countermodels. `spec/entailment.py` is the way in from a query.

The sphere logics are decided lazily, as an SMT solver decides a theory:

- `entailment` has `Prover`, which asks `levels` for a world where the premises hold and the conclusion does not.
- `levels` lets a SAT solver (`gates`) guess which conditionals are true, and `reliance` keeps those that matter.
- `layers` tries to build spheres that fit the guess. A failure is a conflict, which the solver learns as a lemma.
- `inner_spheres` adds constraints when guesses keep failing. `uniform` and `absolute` adapt the search to those logics.
- `shrink` and `bounded` make a countermodel (`models`) small, `replay` has the evaluator confirm it, and `account`
  puts it into words.

The logic `scm` is decided by `causal`, over the models of `equations`, which `causal_account` puts into words.

The logic `probability` is encoded for Z3 by `probability`, over the kinds of world that `valuations` finds. Its models
are in `measures`, and `ranges` bounds a number over them.

`premises` finds the premises that a valid argument needs, in any logic. `instances` tries a principle in one model.
"""
