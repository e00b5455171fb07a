"""What runs in the relay process, which alone loads gRPC and protobuf. relay.py says why."""
