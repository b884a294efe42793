// The float functions that both `map` and `chain` have. No two of them may be merged into one rounding.
float arithmetic(int function, float x, float y, float least, float most) {
  precise float result;
  switch (function) {
    case kAdd: result = clampTo(x + y, least, most); break;
    case kSub: result = clampTo(x - y, least, most); break;
    case kMul: result = clampTo(x * y, least, most); break;
    case kDiv: result = clampBits(quotient(x, y), least, most); break;
    case kSquaredDifference: result = (x - y) * (x - y); break;
    case kSquare: result = x * x; break;
    case kSqrt: result = squareRoot(x); break;
    case kRsqrt: result = inverseRoot(x); break;
    default: result = clampTo(x, least, most);
  }
  return isNan(x) ? x : result;
}
