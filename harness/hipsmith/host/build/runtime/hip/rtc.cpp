// hipRTC, served by host/hip/rtc.py.

#include <hip/hiprtc.h>

#include "serve.h"

using namespace hipsmith;

namespace {

hiprtcResult result_of(hipError_t status) {
  switch (status) {
    case hipSuccess:
      return HIPRTC_SUCCESS;
    case hipErrorInvalidValue:
      return HIPRTC_ERROR_INVALID_INPUT;
    case hipErrorInvalidHandle:
      return HIPRTC_ERROR_INVALID_PROGRAM;
    default:
      return HIPRTC_ERROR_COMPILATION;
  }
}

}  // namespace

extern "C" {

const char* hiprtcGetErrorString(hiprtcResult result) {
  switch (result) {
    case HIPRTC_SUCCESS:
      return "HIPRTC_SUCCESS";
    case HIPRTC_ERROR_INVALID_INPUT:
      return "HIPRTC_ERROR_INVALID_INPUT";
    case HIPRTC_ERROR_INVALID_PROGRAM:
      return "HIPRTC_ERROR_INVALID_PROGRAM";
    default:
      return "HIPRTC_ERROR_COMPILATION";
  }
}

// HIP gives these numbers whatever its own version is.
hiprtcResult hiprtcVersion(int* major, int* minor) {
  *major = 9, *minor = 0;
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcCreateProgram(hiprtcProgram* program, const char* source, const char*, int count,
                                 const char* const* headers, const char* const* names) {
  return result_of(ask(program, "rtc.create", source, uint(count), headers, names));
}
hiprtcResult hiprtcDestroyProgram(hiprtcProgram* program) {
  return result_of(serve("handles.remove", *program));
}

hiprtcResult hiprtcAddNameExpression(hiprtcProgram program, const char* expression) {
  return result_of(serve("rtc.add_name", program, expression));
}
hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int count, const char* const* options) {
  return result_of(serve("rtc.compile", program, uint(count), options));
}
hiprtcResult hiprtcGetLoweredName(hiprtcProgram program, const char* expression,
                                  const char** symbol) {
  return result_of(ask(symbol, "rtc.lowered_name", program, expression));
}

// A failure ends the run and is reported at its line, so the log is always empty.
hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram, size_t* bytes) {
  return result_of(answer(bytes, 0));
}
hiprtcResult hiprtcGetProgramLog(hiprtcProgram, char*) { return HIPRTC_SUCCESS; }

hiprtcResult hiprtcGetCodeSize(hiprtcProgram program, size_t* bytes) {
  return result_of(ask(bytes, "rtc.code_size", program));
}
hiprtcResult hiprtcGetCode(hiprtcProgram program, char* code) {
  return result_of(serve("rtc.write_code", program, code));
}
}
