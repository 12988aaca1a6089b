// hipRTC, which compiles device code while the program runs. runtime/hip/rtc.cpp defines it.
#pragma once

#include <hipsmith/attributes.h>

typedef struct _hiprtcProgram* hiprtcProgram;

enum hiprtcResult {
  HIPRTC_SUCCESS = 0,
  HIPRTC_ERROR_INVALID_INPUT = 3,
  HIPRTC_ERROR_INVALID_PROGRAM = 4,
  HIPRTC_ERROR_COMPILATION = 6,
};

extern "C" {

const char* hiprtcGetErrorString(hiprtcResult);
hiprtcResult hiprtcVersion(int* major, int* minor);
hiprtcResult hiprtcCreateProgram(hiprtcProgram*, const char* source, const char* name, int count,
                                 const char* const* headers, const char* const* header_names);
hiprtcResult hiprtcDestroyProgram(hiprtcProgram*);
hiprtcResult hiprtcAddNameExpression(hiprtcProgram, const char* expression);
hiprtcResult hiprtcCompileProgram(hiprtcProgram, int count, const char* const* options);
hiprtcResult hiprtcGetLoweredName(hiprtcProgram, const char* expression, const char** symbol);
hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram, size_t* bytes);
hiprtcResult hiprtcGetProgramLog(hiprtcProgram, char* log);
hiprtcResult hiprtcGetCodeSize(hiprtcProgram, size_t* bytes);
hiprtcResult hiprtcGetCode(hiprtcProgram, char* code);
}
