"""What YOLOv5, YOLOv7 and Ultralytics print beside AP, and what their saved files can give."""
