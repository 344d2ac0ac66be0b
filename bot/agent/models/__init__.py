"""Language models behind one protocol. Vendor SDKs load on first use."""
