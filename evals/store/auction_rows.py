"""The tables that only a market of agents has. Amounts are dollars."""

from ...sim.tables import columns_of

AUCTION_TABLES = {
    "market_rounds": columns_of(
        "round:i price:f quote:f value:f volume:i bid:f ask:f dividend:f news:s"
    ),
    "market_orders": columns_of(
        """round:i trader:s side:s limit_price:f shares:i allowed:i filled:i reason:s"""
    ),
    "market_turns": columns_of("decision_id:i round:i trader:s cash:f shares:i post:s"),
    "market_traders": columns_of(
        """seat:i trader:s team:s kind:s model:s rulebook:s cash:f shares:i opening_wealth:f
        wealth:f total_return:f"""
    ),
    "market_wealth": columns_of("round:i team:s cash:f shares:f wealth:f"),
    "market_measures": columns_of(
        """experiment:s rad:f rd:f amplitude:f peak:f duration:i crashes:i volume:i turnover:f
        traded_rounds:i"""
    ),
}
