// As in the server's libstdc++, the variable follows a file's specialisation of the trait.
#pragma once

#define is_integral_v __builtin_is_integral_v
#include_next <__type_traits/is_integral.h>
#undef is_integral_v

#if _LIBCPP_STD_VER >= 17
_LIBCPP_BEGIN_NAMESPACE_STD
template <class T>
inline constexpr bool is_integral_v = is_integral<T>::value;
_LIBCPP_END_NAMESPACE_STD
#endif
