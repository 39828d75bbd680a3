"""Object-detection datasets: match label files to images, and load (image, target) pairs."""
