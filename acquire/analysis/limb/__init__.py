"""Several joints of one model: what the held ones do to a joint that is measured, and the score of the whole limb."""
