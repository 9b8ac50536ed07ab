"""The allowances for rounding, with their derivations.

Floats only propose. An allowance that is too wide costs exact work, and one that is too narrow could lose an answer, so
each is far wider than its bound. The allowances that depend on a model are derived from its weights, in `classifiers`.
"""

# The most by which one float64 operation, or a float32 one, can be off, relative to its result.
UNIT = 2.0**-53
SINGLE_UNIT = 2.0**-24

# A code is within a unit of its decimal, so a difference of two is within three units of their sizes. With the rate
# that multiplies it, that is five. The same covers a slope times a code, plus an offset.
GAP = 8 * UNIT

# An estimate's error bound is itself computed in floats, which takes up to three more operations.
ESTIMATE = 4 * UNIT

# A sum of n terms is off by at most n units of the sum of their sizes. A cost has a term per feature, and a model at
# most 20,000 of those, which gives 2.2e-12. Costs that are nearer than this are compared exactly.
COST = 1e-11

# The same for any sum in a spec, which has at most about a million terms. That gives 1.1e-10.
SUM = 1e-9

# The same for a row of a linear program, where it is taken off every proved bound. It is some 9,000 units.
LINEAR_ROW = 1e-12

# A leaf's shares of the classes are quotients of one total, so they add up to 1 within a unit for each class.
SHARES = 1e-12
# A model's last step, such as an `exp` or an interpolation, is monotone only to its last digit. This is 900 units.
LAST_STEP = 1e-13
# HiGHS works to 1e-7. This only says which columns to branch on, and no proof rests on it.
WHOLE = 1e-6
