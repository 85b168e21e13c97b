AC_INIT([rollcall], [0.1.0])
AC_CONFIG_SRCDIR([launcher/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux/m4])
AM_INIT_AUTOMAKE([1.14 foreign -Wno-portability subdir-objects tar-ustar])
AM_SILENT_RULES([yes])

AC_PROG_CC
LT_INIT([disable-static])
AC_CANONICAL_HOST
AS_CASE([$host_os], [linux*], [], [AC_MSG_ERROR([rollcall runs on Linux only])])

AC_SEARCH_LIBS([pthread_create], [pthread])
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([openpty], [util])

PKG_CHECK_MODULES([EVENT], [libevent_core >= 2.1])
PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.1])
PKG_CHECK_MODULES([NETTLE], [nettle])
PKG_CHECK_MODULES([YAML], [yaml-0.1])
PKG_CHECK_MODULES([PMIX], [pmix >= 4.2])
AC_SUBST([LIBPMIX_VERSION], [`$PKG_CONFIG --modversion pmix`])

PKG_CHECK_MODULES([FABRIC], [libfabric >= 1.17],
    [have_libfabric=`$PKG_CONFIG --modversion libfabric`], [have_libfabric=no])
AM_CONDITIONAL([HAVE_LIBFABRIC], [test "$have_libfabric" != no])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])

AC_ARG_ENABLE([werror],
    [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])],
    [], [enable_werror=no])
WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes"
AS_IF([test $enable_werror = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

AC_ARG_ENABLE([sanitizers],
    [AS_HELP_STRING([--enable-sanitizers], [build with AddressSanitizer and UBSan])],
    [], [enable_sanitizers=no])
AS_IF([test $enable_sanitizers = yes],
    [SANITIZER_CFLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([SANITIZER_CFLAGS])

AC_ARG_ENABLE([mpiexec-links],
    [AS_HELP_STRING([--enable-mpiexec-links], [also install the launcher as mpiexec and mpirun])],
    [], [enable_mpiexec_links=no])
AS_IF([test $enable_mpiexec_links = yes], [LAUNCHER_LINKS="mpiexec mpirun"])
AC_SUBST([LAUNCHER_LINKS])

AM_CONDITIONAL([MOVABLE], [test "$prefix" != /usr])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AS_ECHO(["
rollcall $PACKAGE_VERSION
  prefix       $prefix
  compiler     $CC $CFLAGS
  libpmix      $LIBPMIX_VERSION
  libfabric    $have_libfabric
  unit tests   $have_cmocka
  sanitizers   $enable_sanitizers
"])
