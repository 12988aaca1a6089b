// A layer of gated experts in MXFP4, in three launches. It reads each weight that a token needs
// once, in the task's shuffled order, and takes any routing. glue.py has the limits.

/* hipsmith
target: gfx950
glue: glue.py
*/

#include "down.h"
#include "gate_up.h"
#include "route.h"

namespace experts {

template <class Config>
void launch(moe::Layer layer) {
  moe::launch_route<Config>(layer);
  moe::launch_gate_up<Config>(layer);
  moe::launch_down<Config>(layer);
}

}  // namespace experts
