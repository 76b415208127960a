// An author's mistake: this function is in no library.
int forgottenFunction();

int useIt()
{
  return forgottenFunction();
}
