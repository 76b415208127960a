int gain()
{
  return 1;
}
