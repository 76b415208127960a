int gain();

int calibrated(int value)
{
  return gain() * value;
}
