"""What the anatomy adds on a head MR: the mask, the normal tissues, and what fits none of them."""
