#pragma once

// Functions of libdevice that the C library lacks, composed from those it has. All take and give
// f64 lanes.

#include "CPU/Math/Lanes.h"

namespace tilewright::special {

Lanes sinpi(Lanes x);
Lanes cospi(Lanes x);
Lanes erfcx(Lanes x);
Lanes erfinv(Lanes x);
Lanes erfcinv(Lanes x);
Lanes normcdf(Lanes x);
Lanes normcdfinv(Lanes x);
Lanes besselI0(Lanes x);
Lanes besselI1(Lanes x);

} // namespace tilewright::special
