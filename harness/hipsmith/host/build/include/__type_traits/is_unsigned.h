// As in the server's libstdc++, the variable follows a file's specialisation of the trait.
#pragma once

#define is_unsigned_v __builtin_is_unsigned_v
#include_next <__type_traits/is_unsigned.h>
#undef is_unsigned_v

#if _LIBCPP_STD_VER >= 17
_LIBCPP_BEGIN_NAMESPACE_STD
template <class T>
inline constexpr bool is_unsigned_v = is_unsigned<T>::value;
_LIBCPP_END_NAMESPACE_STD
#endif
