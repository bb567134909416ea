"""What can be measured in a reply. Each module here describes one measure."""
