"""Write the report page of the demo shop to report.html."""

import paystreak as ps
from paystreak.orders.shop import demo_shop

page = ps.report(demo_shop(), "report.html")
print(page)
