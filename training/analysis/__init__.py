"""The three analyses of the supplement of SNR (Jin et al. 2020), for any embedder."""
