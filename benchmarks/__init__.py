"""senonode and its peers, side by side on this machine."""
