"""What the numbers of one evaluation must satisfy, whatever the detections were."""
