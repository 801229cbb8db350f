"""What forests and boosting share: binned columns, histograms, and many trees in one set of arrays."""
