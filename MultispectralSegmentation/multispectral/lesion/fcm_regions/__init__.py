"""The fourth paper's detection (Zagrouba and Barhoumi 2002): fuzzy classes superposed on gradient regions.

It departs from the paper, which takes one channel in 2D, in these ways:

- Channels are standardised and gradients are per millimetre, since a volume's spacing is unequal.
- Neighbours are averaged before the toboggan, and regions use the gradient from before the slide. Otherwise
  noise would make patches, each with an edge.
- Classes are fitted in the window, since a lesion is too small a part of a volume to get one.
- 32 quantiles of the gradient are tried as thresholds, not all values.
- The paper gives f no unit. Here it is a share of the scan's variance, and specks and noise gain nothing.
- A region is a leaf once its entropy is nearly the largest possible. The printed test can hardly pass.
- Edge pixels join the most similar region. Left out, they would put the outline too far in.
- The seed's class is the commonest in its region, so that a speck cannot decide.
- A region of any level counts if it is joined to a seed and lies mostly in the window and partly in the
  class. The paper takes leaves that lie wholly in both, but a lesion often spans two classes.
"""

from .superposition import Superposition, fcm_regions

__all__ = ["Superposition", "fcm_regions"]
