#include "rule/shape.h"
