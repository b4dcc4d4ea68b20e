"""The computing service: pages ask it for results, and visitors share it fairly."""
