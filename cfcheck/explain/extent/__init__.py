"""How much and where: the extremes of a number over a group, and the regions in which a formula holds."""
