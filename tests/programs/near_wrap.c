/* Preloaded into ibv_rc_pingpong, whose first PSN is a random number. */
long lrand48(void)
{
	return 0xffffff - 60;
}
