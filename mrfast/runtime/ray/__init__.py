"""The Ray back end. Nothing here, and so no Ray, is imported until an engine asks for a cluster."""
