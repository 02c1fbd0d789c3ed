"""The analyses of SNR's supplement (Jin et al. 2020) and of the MoS paper, for any model."""
