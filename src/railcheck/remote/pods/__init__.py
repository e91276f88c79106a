"""Reaching Kubernetes nodes without SSH, through a privileged pod on each."""
