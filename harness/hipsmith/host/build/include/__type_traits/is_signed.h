// As in the server's libstdc++, the variable follows a file's specialisation of the trait.
#pragma once

#define is_signed_v __builtin_is_signed_v
#include_next <__type_traits/is_signed.h>
#undef is_signed_v

#if _LIBCPP_STD_VER >= 17
_LIBCPP_BEGIN_NAMESPACE_STD
template <class T>
inline constexpr bool is_signed_v = is_signed<T>::value;
_LIBCPP_END_NAMESPACE_STD
#endif
