#include "tilewright/tilewright.h"

int main(int argc, char **argv) { return tw_opt_main(argc, argv); }
