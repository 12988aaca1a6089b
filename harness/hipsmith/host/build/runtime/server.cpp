// Linked only into our libamdhip64.so, where host/hip/library.py sets it.

extern "C" {
void* hipsmith_server = nullptr;
}
