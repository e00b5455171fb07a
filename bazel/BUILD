exports_files(["cli11.cc"])
